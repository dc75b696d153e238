"""Samples from a run of DCGAN's smoke recipe, and predicts with one of the exported model's."""

import sys

import graft
import numpy as np

with graft.open(sys.argv[1]) as generator:
    (pictures,) = generator.sample(4).values()
assert pictures.shape[0] == 4 and pictures.shape[2:] == (32, 32) and pictures.std() > 0, pictures.shape

with graft.open(sys.argv[2]) as classifier:
    labels = classifier.predict(np.zeros((5, 3, 16, 16), np.float32))["label"]
assert labels.shape == (5,), labels.shape
