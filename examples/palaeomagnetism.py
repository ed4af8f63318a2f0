"""Palaeomagnetism: draw both polarities on a net, and ask whether they are antipodal."""

import spherelearn as sl

sites = sl.load_mcmurdo()
directions, polarity = sites[["dec", "inc"]], sites["polarity"]
result = sl.reversal_test(directions, polarity, coordinates="decinc")
print(f"{result.angle:.1f} degrees from antipodal; passed: {result.passed}, grade {result.grade}")

ax = sl.plot.points(directions, polarity, coordinates="decinc")
sl.plot.means(directions, polarity, coordinates="decinc", ax=ax)
sl.plot.save(ax, "mcmurdo.png", dpi=130)
