"""Keras's classes for the names in a description."""

from keras import losses, metrics, optimizers

OPTIMIZERS = {
    "sgd": optimizers.SGD,
    "adam": optimizers.Adam,
    "nadam": optimizers.Nadam,
    "adamax": optimizers.Adamax,
    "rmsprop": optimizers.RMSprop,
    "adagrad": optimizers.Adagrad,
    "adadelta": optimizers.Adadelta,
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
