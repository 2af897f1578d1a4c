"""Keras's classes for the names in a description."""

from keras import losses, metrics, optimizers

from hpsearch.keras_side.soap import Soap

OPTIMIZERS = {
    "sgd": optimizers.SGD,
    "adam": optimizers.Adam,
    "soap": Soap,
    "nadam": optimizers.Nadam,
    "adamax": optimizers.Adamax,
    "rmsprop": optimizers.RMSprop,
    "adagrad": optimizers.Adagrad,
    "adadelta": optimizers.Adadelta,
}
# The names of the optimizer's variables that the engine keeps in its two slots.
SLOTS = {
    "sgd": ("momentum", None),
    "adam": ("momentum", "velocity"),
    "soap": ("momentum", "velocity"),
    "nadam": ("momentum", "velocity"),
    "adamax": ("momentum", "norm"),
    "rmsprop": (None, "velocity"),
    "adagrad": (None, "accumulator"),
    "adadelta": ("accumulated_delta_var", "accumulated_grad"),
}
LOSSES = {
    "binary_crossentropy": losses.BinaryCrossentropy,
    "categorical_crossentropy": losses.CategoricalCrossentropy,
    "mse": losses.MeanSquaredError,
    "mae": losses.MeanAbsoluteError,
    "huber": losses.Huber,
    "poisson": losses.Poisson,
}
ERROR_METRICS = {
    "mae": metrics.MeanAbsoluteError,
    "mse": metrics.MeanSquaredError,
    "rmse": metrics.RootMeanSquaredError,
}
