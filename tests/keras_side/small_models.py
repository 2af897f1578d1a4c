"""Rows and models for the tests of what the compiled engine accepts."""

import keras
import numpy as np
from keras import layers

X = np.random.default_rng(0).normal(size=(46, 4)).astype("float32")
VALUES = np.column_stack([X[:, 0] * X[:, 1], X[:, 2] + 1])
THREE_CLASSES = X[:, :3].argmax(axis=1)
TWO_CLASSES = (X[:, 0] + X[:, 3] > 0).astype(int)


def adapted(layer):
    layer.adapt(2 * X + 0.5)
    return layer


def compiled(model, optimizer="adam", loss="mse"):
    model.compile(optimizer, loss)
    return model


def subclass(call):
    class Mine(keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.drop, self.last = layers.Dense(4), layers.Dropout(0.5), layers.Dense(1)
            for layer in self.layers:
                layer.build((None, 4))

        def call(self, x, training=False):
            return call(self, x, training)

    return compiled(Mine())


def in_order(model, x):
    return model.last(model.drop(model.first(x)))


def chain(*middle, optimizer="adam", loss="mse", kind=keras.Sequential, **compiling):
    model = kind([keras.Input((4,)), *middle, layers.Dense(1)])
    model.compile(optimizer, loss, **compiling)
    return model


def changed(model, change):
    change(model)
    return model
