"""Turns IDL and ROS interface files into headers: readers make a model, which is checked and then printed."""
