import logging

from aln_jobs.cli.output import log_to_stderr


def test_log_to_stderr_prints_each_message_once_while_active(capsys):
    logger = logging.getLogger("aln_jobs.example")
    with log_to_stderr(), log_to_stderr():
        logger.info("[bold]%d%%", 100)
        logging.getLogger("other_library").info("not printed")
    logger.warning("not printed")
    assert capsys.readouterr() == ("", "[bold]100%\n")
