"""Readers of ROS bags and of relayed ROS topics."""
