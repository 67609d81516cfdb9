"""Speaker-recognition systems to train and compare. It needs the `train` extra, and serving never imports it."""
