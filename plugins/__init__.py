"""The built-in plugins. They use the public API only and are found by entry point."""
