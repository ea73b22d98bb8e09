"""Compiled code. It trusts its plan: no validation, no allocation and no threads."""
