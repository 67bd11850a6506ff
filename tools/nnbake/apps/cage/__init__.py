"""The cage monitor, which answers questions about a camera's frames. See docs/cage.md.

scenes/ draws synthetic frames, cascade.py joins the networks, firmware.py plans the image, and host/ runs it on a
board through `nnbake.device.cage`.
"""
