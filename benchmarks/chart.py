"""The chart of docs/benchmarks.md."""

from pathlib import Path

# By panel, by network and by peer: how many times as long the peer takes.
Speedups = dict[str, dict[str, dict[str, float]]]


def write_chart(speedups: Speedups, path: Path) -> None:
    from matplotlib import pyplot, ticker  # Or its memory would count as each engine's.

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "oarlock"}
    figure, panels = pyplot.subplots(
        1, len(speedups), figsize=(9, 5), sharex=True, sharey=True, layout="constrained"
    )
    for panel, (title, networks) in zip(panels, speedups.items(), strict=True):
        peers = list(next(iter(networks.values())))
        height = 0.8 / len(peers)
        for i, peer in enumerate(peers):
            gains = [by_peer[peer] for by_peer in networks.values()]
            places = [row + (i - 1) * height for row in range(len(networks))]
            bars = panel.barh(
                places, [g - 1 for g in gains], height, left=1, label=peer
            )
            panel.bar_label(bars, [f"{g:.2f}" for g in gains], padding=2, fontsize=7)
        panel.set(title=title, xscale="log", xlabel="Time, as a multiple of Oarlock's")
        panel.set_yticks(range(len(networks)), list(networks))
        panel.xaxis.set_major_locator(ticker.LogLocator(base=2))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_locator(ticker.NullLocator())
        panel.axvline(1, color="black", linewidth=0.8)
        panel.margins(x=0.12)
    panels[0].invert_yaxis()
    panels[-1].legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
