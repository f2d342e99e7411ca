from mrtools.runtime.monitor.progress import DELAY_SECONDS, ProgressBar


def test_progress_bar_appears_only_after_delay(capsys):
    progress = ProgressBar()
    progress.start_phase("map", 2_000_000)
    progress.show_progress(500_000, DELAY_SECONDS * 0.99)
    assert capsys.readouterr().err == ""
    progress.show_progress(1_000_000, DELAY_SECONDS)
    assert "map:  50%" in capsys.readouterr().err
    progress.start_phase("reduce", None)
    progress.show_progress(3_000, DELAY_SECONDS)
    assert "reduce: 3.00kB" in capsys.readouterr().err
    progress.close()
