"""``python -m spherelearn``."""

from spherelearn.cli import main

main()
