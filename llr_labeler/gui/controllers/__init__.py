"""Controllers: they call a project's services on worker threads, and notify the views."""
