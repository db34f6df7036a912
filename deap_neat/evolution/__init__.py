"""The run object, the schemes that plug into it, and whole methods, on packed populations."""
