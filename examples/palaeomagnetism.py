"""Palaeomagnetism: draw both polarities on a net, and ask whether they are antipodal."""

import spherelearn as sl

sites = sl.load_mcmurdo()
directions, polarity = sites[["dec", "inc"]], sites["polarity"]
print(sl.reversal_test(directions, coordinates="decinc"))

ax = sl.plot.points(directions, polarity, coordinates="decinc")
sl.plot.means(directions, polarity, coordinates="decinc", ax=ax)
sl.plot.save(ax, "mcmurdo.png", dpi=110)
