"""The stated limits. docs/running.md lists them for users."""

MIB = 1024 * 1024

FILE_BYTES = 256 * MIB
UPLOAD_BYTES = 512 * MIB
TEXT_BODY_BYTES = 32 * MIB
HEAD_BYTES = 64 * 1024  # of a request's URL and headers
JSON_VALUES = 4_000_000  # in a body; each takes up to 100 bytes once parsed
XML_NODES = 1_000_000  # tags and attributes in a file that is read whole
RECORD_BYTES = 8 * MIB  # of one line, item or element in a file of labels
RECORD_DEPTH = 32  # of its JSON
ZIP_DIRECTORY_BYTES = 32 * MIB
PIXELS = 220_000_000
SIDE = 1_000_000  # pixels; Pillow keeps a pointer for each row
FILES_PER_REQUEST = 1_000
VECTORS_PER_REQUEST = 200_000
ITEMS_PER_REQUEST = 20_000
LABEL_ROWS = 1_000_000
LABEL_ROWS_AT_ONCE = 200_000
PREDICTIONS_PER_REQUEST = 10_000
SCORES_PER_REQUEST = 2_000_000
DIMENSIONS = 100_000
BATCH = 1_000
PAGE = 1_000
CLASSES = 1_000
ID_LENGTH = 1_024
ID_BYTES = 2_600  # as UTF-8: an entry of a PostgreSQL index holds little more
NAME_LENGTH = 200
KEY_LENGTH = 255  # of an Idempotency-Key
AUDIT_IMAGES = 20_000
OPINIONS = 9
RULES = 1_000
RULE_LENGTH = 2_000
WORKER_CALLS = 120  # fewer than a service's threads, so that its health checks always find one
PROJECT_ROOTS = 100
TOKEN_SECONDS = 3650 * 24 * 3600
LEASE_SECONDS = 30 * 24 * 3600
