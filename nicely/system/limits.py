"""Input past these sizes is refused. Each is far above real use; docs/contract.md lists them."""

KIB = 1024
MIB = 1024 * KIB

NESTING = 32
POLICY = 256 * KIB
ANSWER = 256 * KIB
CONTEST = 8 * KIB
CONTEXT_DOCUMENT = 1 * MIB
RECEIPT = 2 * MIB
NOTE = 16 * MIB
NOTE_LINES = 10_000
BUNDLE = 64 * MIB
BUNDLE_LINES = 1_000_000
REVIEWER_OUTPUT = 64 * MIB
REVIEWED_FILE = 64 * MIB
REVIEW_COMMITS = 10_000
REVIEW_PARTS = 200
NOTE_TO_A_REVIEWER = 8 * KIB

# A longer diff is reviewed in parts, and more parts than these must first be agreed to.
PART = 150 * KIB
PARTS_UNASKED = 5

# Past these, a snapshot notes only that a file has changed, and the oldest edits are forgotten.
SNAPSHOT_FILE = 4 * MIB
SNAPSHOT_FILES = 5_000
EDIT_DAYS = 90
EDITED_LINES = 500_000


def show(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"
