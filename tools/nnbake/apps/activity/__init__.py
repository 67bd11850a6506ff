"""The wearable, which tells activities from a sensor's signals. See docs/activity.md.

recordings/ reads the signals, front_end/ turns them into a model's input, firmware.py plans the image, and host/
replays a recording on a board.
"""
