"""Enrolment of directories, checks for labelling errors, and other changes to a gallery file."""
