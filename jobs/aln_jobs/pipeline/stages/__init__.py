"""One module per stage of `pipeline.definitions`. Each exposes `execute_stage(context, parameters)`."""
