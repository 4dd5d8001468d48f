"""The dialogs. All are asynchronous: they return once opened, and report through callbacks."""
