"""The phase that touches the disk: it finds sources and writes packages.

`pipeline.build` ties the parts together. Nothing is imported here, so that a command
pays only for the parts it uses.
"""
