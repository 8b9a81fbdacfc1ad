"""The instant encoders of the tests, as plugins, so that the cases time the service and not a network."""

from tests.support.palette import KINDS

PALETTE, COARSE = KINDS["palette"], KINDS["coarse"]
