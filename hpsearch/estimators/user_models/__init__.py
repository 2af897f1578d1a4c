"""All that serves other people's Keras code: their builders, models, `build(hp)` and hooks."""
