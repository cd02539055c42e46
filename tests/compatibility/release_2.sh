#!/usr/bin/env bash
# A script written against release 2 of the command. It is never edited: see docs/architecture.md.
# Run it in an empty folder, with the command's path as its argument. It needs only awk and grep.
set -Eeuo pipefail
trap 'echo "release_2.sh failed at line $LINENO" >&2' ERR
tweedie=$1

header() { [ "$(head -n 1 "$1")" = "$2" ]; }
# near FILE COLUMN NUMBER: the first row holds that number.
near() {
    awk -F, -v name="$2" -v number="$3" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i }
        NR == 2 { holds = column && $column != "" && ($column - number) ^ 2 < 1e-8 }
        END { exit !holds }' "$1"
}
keys() { for key in "${@:2}"; do grep -q "\"$key\" *:" "$1"; done; }

# X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2).
printf 'y,ratio,variance,p,log10p\n2,7.389056099,1,0.045500264,1.341986084\n' >one.csv
for noise in '--variance variance' '--p p' '--log10p log10p'; do
    "$tweedie" denoise one.csv --value y $noise --prior normal:0,1 -q -o out.csv
    near out.csv y_post_mean 1
done
"$tweedie" denoise one.csv --value ratio --log --sigma 1 --prior normal:0,1 -q -o out.csv
near out.csv log_ratio_post_mean 1
"$tweedie" denoise one.csv --value y --sigma 1 --prior normal:0,1 -q -o out.csv \
    --emit svalue,exceedance,loss,percentile --threshold 1
for result in y_svalue=0.078650 y_exceedance=0.5 y_loss=0.282095 y_percentile=79.289191; do
    near out.csv "${result%=*}" "${result#*=}"
done
"$tweedie" denoise one.csv --value y --sigma 1 --prior normal:0,1 --emit exceedance --threshold 50% -q -o out.csv
near out.csv y_exceedance 0.921350

# Patterns pair their columns by name, and the difference of two such posteriors is N(3, 1).
printf 'beta_a,beta_b,se_b,se_a\n2,-4,1,1\n' >two.csv
"$tweedie" denoise two.csv --value 'beta_*' --se 'se_*' --prior normal:0,1 --contrast beta_a,beta_b -q -o out.csv
near out.csv beta_a_minus_beta_b_post_mean 3
near out.csv beta_a_minus_beta_b_post_sd 1

printf '2,1\n-99,1\n' >bare.csv
"$tweedie" denoise bare.csv --no-header --missing=-99 --value 1 --sigma 1 --prior normal:0,1 -q -o out.csv
[ -s out.csv ]

"$tweedie" simulate --prior bimodal -n 400 --se-range 0.5,2 --seed 1 -q -o plain.csv
awk -F, 'NR == 1 { print $0 ",k,n,age,site"; next }
    { print $0 "," (NR * 7) % 11 "," 10 + NR % 13 "," (NR * 37) % 50 "," NR % 3 }' plain.csv >rows.csv
for rows in '--value y --se se --df 8' '--value y --se se --df n' '--value k --exposure n' '--value k --trials 12' \
    '--value y --se se --covariates age,site:label' '--value k --trials n --by site'; do
    "$tweedie" denoise rows.csv $rows --emit mean,interval -q -o direct.csv --summary summary.json
    "$tweedie" fit rows.csv $rows -q -o model.json
    "$tweedie" apply model.json rows.csv --emit mean,interval -q -o applied.csv
    [ "$(cat direct.csv)" = "$(cat applied.csv)" ]
done
"$tweedie" denoise rows.csv --value y --se se --covariates age -q -o out.csv.zst --summary summary.json
keys summary.json covariates name is_label shift stretch noise discoveries column rows

# Several inputs are one table.
cp plain.csv more.csv
"$tweedie" denoise plain.csv more.csv --value y --se se --method gaussian -q -o out.csv
header out.csv id,y,se,truth,y_post_mean,y_post_sd
[ "$(grep -c . out.csv)" = 801 ]

status() { "$tweedie" "$@" >/dev/null 2>&1 && echo 0 || echo $?; }
[ "$(status denoise rows.csv --value n --trials k)" = 1 ]
[ "$(status denoise rows.csv --value k --trials n --se se)" = 2 ]
