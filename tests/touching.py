"""Finds, in a finished SVG, the arcs that touch a state which is not their own."""

import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np

SVG = "{http://www.w3.org/2000/svg}"
#: Nearer than this, in the picture's own units, an arc seems to end at a state.
NEAR = 3.0


def _points(path):
    """Points along a path of cubic curves, as Graphviz writes, or one quadratic, as a Canvas."""
    knots = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", path.get("d")), float)
    degree, t = 2 if "Q" in path.get("d") else 3, np.linspace(0, 1, 60)[:, None]
    points = []
    for at in range(0, len(knots) - degree, degree):
        piece = list(knots[at : at + degree + 1])
        while len(piece) > 1:
            piece = [(1 - t) * a + t * b for a, b in pairwise(piece)]
        points += piece
    return np.vstack(points)


def _centre(ring):
    return ring.get("cx"), ring.get("cy")


def _gaps(points, ring):
    radii = np.array([ring.get(axis) or ring.get("r") for axis in ("rx", "ry")], float)
    offsets = points - np.array(_centre(ring), float)
    return np.hypot(*offsets.T) * (1 - 1 / np.maximum(np.hypot(*(offsets / radii).T), 1e-9))


def _parts(picture):
    """The rings and curves that share a picture's coordinates, and the pictures inside it."""
    for part in picture:
        yield part
        if part.tag == f"{SVG}g":
            yield from _parts(part)


def touches(svg):
    """The centre of each state that an arc touches in passing, once for each such arc."""
    found = []
    for picture in ElementTree.fromstring(svg).iter(f"{SVG}svg"):
        parts = list(_parts(picture))
        rings = [part for part in parts if part.tag in (f"{SVG}ellipse", f"{SVG}circle")]
        for path in (part for part in parts if part.tag == f"{SVG}path"):
            if path.get("fill") != "none" or path.get("stroke-width") == "0" or not rings:
                continue
            points = _points(path)
            gaps = np.array([_gaps(points, ring) for ring in rings])
            # Its own states are those at its ends, where an arrowhead may lie between.
            own = [rings[end.argmin()] for end in (gaps[:, 0], gaps[:, -1]) if end.min() < 18]
            near = {_centre(rings[at]) for at in np.flatnonzero(gaps.min(axis=1) < NEAR)}
            found += sorted(near - set(map(_centre, own)))
    return found
