"""The project file: its schema, migrations, transactions, undo history and backups."""
