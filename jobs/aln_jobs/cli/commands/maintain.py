"""`aln maintain`."""

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client


def maintain_lake(context: typer.Context, workspace_directory: WorkspaceOption = None) -> None:
    """Delete old snapshots, logs and unused models, and compact and vacuum the tables."""
    result = create_client(context, workspace_directory).maintain_lake()
    removed_counts = {
        "days of audiences": result.audience_day_count,
        "snapshots, embeddings and models": result.artifact_count,
        "runs' logs and validation results": result.validation_run_count,
        "small files": result.compacted_file_count,
        "unused files": result.vacuumed_file_count,
    }
    summary = "; ".join(f"{count:,} {label}" for label, count in removed_counts.items() if count)
    print(f"Removed: {summary or 'nothing'}.")
