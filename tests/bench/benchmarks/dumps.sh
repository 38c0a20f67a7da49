# shellcheck shell=bash
# The dumps of 4,096 ranks, of 2,000 entries each, take under 10 s and 256 MiB. torchfrtrace is given 64 ranks.

python3 "$BENCH_PROJECT/tests/bench/dumps.py" large 4096 2000 3001
python3 "$BENCH_PROJECT/tests/bench/dumps.py" small 64 2000 41
for _ in 1 2 3; do
    measure large "$BENCH_BIN/fabricwatch" diagnose --json large
    measure small "$BENCH_BIN/fabricwatch" diagnose --json small
done
# It reports on standard error.
# shellcheck disable=SC2016
measure torchfrtrace sh -c '"$0" --prefix trace_rank_ small 2>&1' "$BENCH_PROJECT/.tools/torch/bin/torchfrtrace"

check "torchfrtrace names the rank among 64" grep 'missing ranks: {41}' torchfrtrace.out
check "diagnose names it too" jq -e '.suspects[0].name == "41"' small.out
check "and the one among 4,096" jq -e '.suspects[0].name == "3001" and .line_up.waiting == "0-3000,3002-4095"' large.out
ours=$(elapsed_seconds small) theirs=$(elapsed_seconds torchfrtrace)
echo "  64 ranks: $ours s and $(peak_mib small) MiB, and torchfrtrace $theirs s and $(peak_mib torchfrtrace) MiB"
at_most "4,096 ranks over torchfrtrace's 64, in elapsed time" "$(ratio "$(elapsed_seconds large)" "$theirs")" 1
at_most "seconds for 4,096 ranks, of $(du --apparent-size --count-links -sm large | cut -f 1) MiB" "$(elapsed_seconds large)" 10
at_most "peak MiB" "$(peak_mib large)" 256
