"""Training on Keras, and callbacks on either engine."""
