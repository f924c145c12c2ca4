"""Airborne LiDAR: from point clouds to heights above ground and their metrics."""
