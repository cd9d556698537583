"""Checks: fetch once, freeze a snapshot, ask the gate, and publish the result."""
