"""Machine learning: classify (simulated) embeddings, and check the probabilities on new rows."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import train_test_split

import spherelearn as sl

rng = np.random.default_rng(0)
topics = np.array(["billing", "delivery", "returns", "sign-in"])
numbers = rng.integers(len(topics), size=1200)
vectors = rng.normal(size=(len(topics), 64))[numbers] + 3 * rng.normal(size=(len(numbers), 64))
X, X_new, y, y_new = train_test_split(vectors, numbers, random_state=0)

model = sl.FisherDiscriminant(coordinates="vectors").fit(X, y)
print(f"Accuracy on new rows: {model.score(X_new, y_new):.1%}")

figure, axes = plt.subplot_mosaic("AA;BC", figsize=(7.2, 7.5), layout="constrained")
sl.plot.points(X, topics[y], coordinates="vectors", ax=axes["A"])
sl.plot.confusion(y_new, model.predict_proba(X_new), topics, ax=axes["B"])
sl.plot.calibration(y_new, model.predict_proba(X_new), ax=axes["C"])
sl.plot.save(axes["A"], "embeddings.png")
