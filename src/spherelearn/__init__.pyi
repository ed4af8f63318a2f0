from .distributions.von_mises_fisher import VonMisesFisher as VonMisesFisher
from .geometry.coordinates import from_angles as from_angles
from .geometry.coordinates import from_decinc as from_decinc
from .geometry.coordinates import from_latlon as from_latlon
from .geometry.coordinates import from_lines as from_lines
from .geometry.coordinates import from_planes as from_planes
from .geometry.coordinates import from_radec as from_radec
from .geometry.coordinates import to_angles as to_angles
from .geometry.coordinates import to_decinc as to_decinc
from .geometry.coordinates import to_latlon as to_latlon
from .geometry.coordinates import to_lines as to_lines
from .geometry.coordinates import to_planes as to_planes
from .geometry.coordinates import to_radec as to_radec
from .geometry.distances import angle_between as angle_between
from .geometry.widths import Width as Width

__version__: str
