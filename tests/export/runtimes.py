"""Running an exported file as the manual says to. As a script, it runs without hpsearch."""

import pickle
import sys
from pathlib import Path

import numpy as np


def raw_inputs(frame, kinds):
    def column(name):
        if kinds[name] in ("category", "text"):
            return frame[name].astype(object).fillna("").map(str).to_numpy(object)
        values = frame[name].to_numpy()
        if kinds[name] == "date":
            return (values - np.zeros(1, values.dtype)) / np.timedelta64(1, "s")
        return values.astype(float)

    return {name: column(name).reshape(-1, 1) for name in kinds}


def run(path, inputs):
    """A list of the file's outputs."""
    if Path(path).suffix == ".onnx":
        import onnxruntime

        return onnxruntime.InferenceSession(path).run(None, inputs)
    import keras

    model = keras.saving.load_model(path)
    if not isinstance(model.input, dict):
        return [np.asarray(model(np.hstack(list(inputs.values()))))]
    pairs = {name: as_pair(x) for name, x in inputs.items() if model.input[name].shape[1] == 2}
    tensors = {name: keras.ops.convert_to_tensor(x) for name, x in (inputs | pairs).items()}
    return [model.predict(tensors, batch_size=1000, verbose=0)]


def as_pair(x):
    return np.column_stack([x.astype("float32"), x - x.astype("float32")])


if __name__ == "__main__":
    sys.modules["hpsearch"] = None
    jobs = pickle.load(sys.stdin.buffer)
    Path(sys.argv[1]).write_bytes(pickle.dumps([run(*job) for job in jobs]))
