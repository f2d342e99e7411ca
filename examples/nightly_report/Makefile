# A nightly CSV report from a directory of rotated access logs: make [LOGS=/var/log/nginx] [TIMEZONE=Europe/Oslo]
#
# The cache holds each log's partial counts, so a run reads only the logs that are new or have changed.
# -o writes a target whole or not at all, so a failed run leaves the last report in place.

LOGS ?= logs
OUT ?= out
TIMEZONE ?= UTC

# The three most requested paths of each day.
$(OUT)/report.csv: $(OUT)/daily.csv
	mr-shuffle -k day,requests:nr --limit 3 --per day -o $@ $<

# The directory is a prerequisite too: its time changes when rotation removes a log.
$(OUT)/daily.csv: $(wildcard $(LOGS)/access.log*) $(LOGS) | $(OUT)
	+mr-run --log -k time:day,path --timezone $(TIMEZONE) -a count,sum:bytes --header day,path,requests,bytes \
		--cache $(OUT)/cache --stats $(OUT)/stats.json -o $@ $(filter-out $(LOGS),$^)

$(OUT):
	mkdir -p $@
