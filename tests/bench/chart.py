"""Draws the benchmark's figures as SVG: a panel of bars for each, on a scale of its own from zero."""

PANELS = ["µs of CPU for a tunnel", "ms of CPU for a GiB down", "µs of CPU for a plain GET",
          "ms for a GET beside 4 bulk streams, p99", "MiB resident at rest", "KiB for an idle tunnel"]
WIDTH, HEIGHT, LINE, NAME_WIDTH, BAR_WIDTH = 400, 150, 21, 76, 250


def panel(label, figures):
    yield f'<text y="0" font-weight="bold">{label}</text>'
    for number, (name, value) in enumerate(figures.items(), 1):
        width, y = BAR_WIDTH * max(value, 0) / max(figures.values()), LINE * number
        colour = "#1a6fc4" if name == "Postern" else "#aab2bb"
        yield (f'<text y="{y + 2}">{name}</text>'
               f'<rect x="{NAME_WIDTH}" y="{y - 10}" width="{width:.1f}" height="15" fill="{colour}"/>'
               f'<text x="{NAME_WIDTH + width + 6:.1f}" y="{y + 2}">{value:,.{0 if value >= 100 else 1}f}</text>')


def draw(results):
    labels = [label for label in PANELS if label in results]
    width, height = 2 * WIDTH + 16, (len(labels) + 1) // 2 * HEIGHT + 8
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
             'font-size="13" fill="#1f2328">', '<rect width="100%" height="100%" fill="#fff"/>']
    for number, label in enumerate(labels):
        lines += [f'<g transform="translate({16 + number % 2 * WIDTH} {26 + number // 2 * HEIGHT})">',
                  *panel(label, results[label]), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
