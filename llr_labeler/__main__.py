from llr_labeler.cli import main

main(prog_name="llr-labeler")
