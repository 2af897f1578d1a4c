"""From a Keras model to a description, by allow-list."""
