"""Rows and small builders for the tests of users' own Keras code."""

import keras
import numpy as np
from keras import layers

X = np.random.default_rng(0).normal(size=(60, 3)).astype("float32")
VALUES = X[:, 0] - X[:, 1]
LABELS = np.array(["a", "b", "c"])[X.argmax(axis=1)]


def uncompiled(width=4, outputs=1, last=None):
    first = layers.Dense(width, "tanh", kernel_initializer=keras.initializers.HeNormal(1))
    final = layers.Dense(outputs, last, kernel_initializer=keras.initializers.HeNormal(2))
    return keras.Sequential([keras.Input((3,)), first, final])


def compiled(width=4):
    model = uncompiled(width)
    model.compile(keras.optimizers.Adam(0.05), "mse", metrics=["mae"])
    return model


def linear(compile=False, **dense):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(1, **dense)])
    if compile:
        model.compile("adam", "mse")
    return model


class Times(keras.Layer):
    factor = 1

    def call(self, inputs):
        return self.factor * inputs
