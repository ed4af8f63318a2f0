"""Geography and ecology: classify places, map the classes, and export them for a GIS."""

import spherelearn as sl

cities = sl.load_cities()
model = sl.MultiscaleClassifier(coordinates="latlon")
model.fit(cities[["lat", "lon"]].to_numpy(), cities["continent"])

print("In the Strait of Gibraltar:")
for name, probability in zip(model.classes_, model.predict_proba([[35.95, -5.6]])[0], strict=True):
    print(f"  {name}: {probability:.0%}")

sl.plot.save(sl.plot.decision_map(model), "continents.png", dpi=150)
sl.save_regions(model, "continents.geojson", resolution=720)
