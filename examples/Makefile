# A workflow over web logs: make -j4 [LOGS=...] [OUT=...]
#
# -o writes a target whole or not at all, so a failed job never looks up to date.
# The cache spares mr-run the logs that it has seen.
# Under -j4 the jobs share four workers; make before 4.4 needs the + for that.

LOGS ?= data/access.log
OUT ?= out
RUN = mr-run --cache $(OUT)/cache -o $@

$(OUT)/pages.tsv: $(OUT)/traffic.tsv $(OUT)/visitors.tsv
	mr-join --header page,requests,bytes,visitors -o $@ $^

$(OUT)/traffic.tsv: $(LOGS) | $(OUT)
	+$(RUN) -m "mr-map -d ' ' -k 7 -v 10" -r 'mr-reduce -a count,sum --na -' $^

$(OUT)/visitors.tsv: $(LOGS) | $(OUT)
	+$(RUN) -m "mr-map -d ' ' -k 7 -v 1" -r 'mr-reduce -a countunique' $^

$(OUT):
	mkdir -p $@
