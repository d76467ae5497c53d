"""The tools as Processing algorithms."""
