"""Geography and ecology: classify places, map the classes, and export them for a GIS."""

import spherelearn as sl
from spherelearn.io.export_regions import save_regions

cities = sl.load_cities()
model = sl.MultiscaleClassifier(coordinates="latlon")
model.fit(cities[["lat", "lon"]].to_numpy(), cities["continent"])
print(
    "Istanbul:",
    dict(
        zip(model.classes_, model.predict_proba([[41.0, 29.0]])[0].round(2).tolist(), strict=True)
    ),
)

sl.plot.save(sl.plot.decision_map(model), "continents.png", dpi=150)
save_regions(model, "continents.geojson", resolution=720)
