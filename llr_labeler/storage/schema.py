"""The project file format. Changing a released version requires a tested migration."""

APPLICATION_ID = 0x4C4C5221  # "LLR!"
FORMAT_VERSION = 2

# The columns of a table are in the order of the fields of its record in `domain`.
SCHEMA = (
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY, path BLOB NOT NULL, path_key INTEGER NOT NULL, size INTEGER,
        mtime INTEGER, stat_hash INTEGER, missing INTEGER NOT NULL, content_hash BLOB NOT NULL,
        data_hash BLOB NOT NULL
    )""",
    # Separate from `files`, which is read in full on opening.
    """CREATE TABLE perceptual_hashes (
        file_id INTEGER PRIMARY KEY REFERENCES files, hash BLOB NOT NULL
    )""",
    "CREATE TABLE items (id INTEGER PRIMARY KEY)",
    """CREATE TABLE item_files (
        file_id INTEGER PRIMARY KEY REFERENCES files, item_id INTEGER NOT NULL REFERENCES items,
        position INTEGER NOT NULL
    )""",
    """CREATE TABLE classes (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, colour INTEGER NOT NULL, key TEXT NOT NULL,
        former_names TEXT NOT NULL, removed INTEGER NOT NULL,
        merged_into INTEGER REFERENCES classes, description TEXT NOT NULL,
        sequence_number INTEGER NOT NULL, split_from INTEGER REFERENCES classes
    )""",
    # Append-only. An edit or an undo changes `current_annotations`.
    """CREATE TABLE annotations (
        id INTEGER PRIMARY KEY, item_id INTEGER NOT NULL REFERENCES items,
        status INTEGER NOT NULL, origin INTEGER NOT NULL, author TEXT NOT NULL, time REAL NOT NULL,
        sequence_number INTEGER NOT NULL, prediction_shown INTEGER NOT NULL,
        outside_sampling INTEGER NOT NULL, conflict_status INTEGER, conflict_class TEXT
    )""",
    "CREATE INDEX exposed_annotations ON annotations (item_id) WHERE prediction_shown",
    """CREATE TABLE annotation_classes (
        annotation_id INTEGER NOT NULL REFERENCES annotations,
        class_id INTEGER NOT NULL REFERENCES classes, PRIMARY KEY (annotation_id, class_id)
    ) WITHOUT ROWID""",
    """CREATE TABLE current_annotations (
        item_id INTEGER PRIMARY KEY REFERENCES items,
        annotation_id INTEGER NOT NULL REFERENCES annotations
    )""",
    """CREATE TABLE checks (
        item_id INTEGER PRIMARY KEY REFERENCES items,
        annotation_id INTEGER NOT NULL REFERENCES annotations
    )""",
    """CREATE TABLE population_changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, sequence_number INTEGER NOT NULL,
        item_count INTEGER NOT NULL, cause TEXT NOT NULL
    )""",
    """CREATE TABLE assignments (
        id INTEGER PRIMARY KEY, item_id INTEGER NOT NULL UNIQUE REFERENCES items,
        kind TEXT NOT NULL CHECK (kind IN ('proposal', 'check', 'audit'))
    )""",
    """CREATE TABLE linked_checks (
        item_id INTEGER NOT NULL REFERENCES assignments (item_id),
        check_item_id INTEGER NOT NULL REFERENCES items, PRIMARY KEY (item_id, check_item_id)
    ) WITHOUT ROWID""",
    """CREATE TABLE audits (
        id INTEGER PRIMARY KEY, precision REAL NOT NULL, alpha REAL NOT NULL,
        status TEXT NOT NULL CHECK (status IN ('active', 'passed', 'failed', 'abandoned')),
        time REAL NOT NULL, last_annotation_id INTEGER NOT NULL, kind TEXT NOT NULL
    )""",
    """CREATE TABLE audit_draws (
        audit_id INTEGER NOT NULL REFERENCES audits, position INTEGER NOT NULL,
        rank INTEGER NOT NULL, item_id INTEGER NOT NULL REFERENCES items, outcome TEXT,
        PRIMARY KEY (audit_id, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE acceptances (
        audit_id INTEGER PRIMARY KEY REFERENCES audits, time REAL NOT NULL, active INTEGER NOT NULL
    )""",
    """CREATE TABLE undo_steps (
        id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, undone INTEGER NOT NULL
    )""",
    # `batch` is zlib-compressed JSON: {"columns": names, "before": rows, "after": rows}.
    """CREATE TABLE undo_changes (
        id INTEGER PRIMARY KEY, step_id INTEGER NOT NULL REFERENCES undo_steps,
        table_name TEXT NOT NULL, batch BLOB NOT NULL
    )""",
    "CREATE INDEX undo_changes_by_step ON undo_changes (step_id)",
    # A random token per transaction shows where two copies of a file diverged.
    """CREATE TABLE commits (
        id INTEGER PRIMARY KEY, token INTEGER NOT NULL, last_annotation_id INTEGER NOT NULL,
        last_class_id INTEGER NOT NULL
    )""",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE arrays (name TEXT PRIMARY KEY, npz BLOB NOT NULL)",
)
