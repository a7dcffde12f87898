import typer


def doctor() -> None:
    """Check the install, the cameras and the speed. Paste the result into a bug report."""
    from liveau.cli.checkup import examine

    healthy = True
    for finding in examine():
        print(f"{finding.subject:10} {'ok' if finding.healthy else 'PROBLEM':8} {finding.text}", flush=True)
        healthy &= finding.healthy
    raise typer.Exit(0 if healthy else 1)
