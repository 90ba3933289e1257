"""`segment` on a terminal."""

import os
import re

import pytest

pty = pytest.importorskip("pty")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_shades_pieces_in_turn(start_python, no_color):
    screen, terminal = pty.openpty()
    settings = {"TERM": "xterm", "NO_COLOR": no_color}
    process = start_python(
        "-m", "tokwb", "segment", "furiously tricycles", stdout=terminal, env=settings
    )
    assert process.wait() == 0
    output = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    if no_color:
        assert output == "_fur ious ly _tri cycle s\r\n"
        return
    shades, pieces = zip(*re.findall(r"\x1b\[30;(\d+)m(.*?)\x1b", output), strict=True)
    assert pieces == ("_fur", "ious", "ly", "_tri", "cycle", "s")
    assert shades == shades[:2] * 3
    assert shades[0] != shades[1]
    assert re.sub(r"\x1b\[[\d;]*m", "", output) == "_furiously _tricycles\r\n"
