"""Compilation, threads and progress, shared by every layer."""
