"""An ordinary Keras training script, on random data. It knows nothing of any profiler."""

import argparse
import json

import keras
import numpy as np

CLASSES = 10
WIDTH = 256


def make_data(size: int) -> tuple[np.ndarray, np.ndarray]:
    inputs = np.random.standard_normal((size, WIDTH)).astype("float32")
    return inputs, inputs[:, :CLASSES].argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--steps", type=int, default=10, help="in each epoch")
    parser.add_argument("--batch", type=int, default=64)
    args = parser.parse_args()

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((WIDTH,)),
            keras.layers.Dense(1024, activation="relu", name="hidden"),
            keras.layers.Dense(CLASSES, name="head"),
        ],
        name="mlp",
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    history = model.fit(
        *make_data(args.steps * args.batch),
        batch_size=args.batch,
        epochs=args.epochs,
        validation_data=make_data(3 * args.batch),
        verbose=0,
    )
    print(json.dumps({"steps": args.epochs * args.steps, "losses": history.history["loss"]}))


if __name__ == "__main__":
    main()
