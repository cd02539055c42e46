#!/usr/bin/env bash
# A script written against release 1 of the command. It is never edited: see docs/architecture.md.
# Run it in an empty folder, with the command's path as its argument. It needs only awk and grep.
set -Eeuo pipefail
trap 'echo "release_1.sh failed at line $LINENO" >&2' ERR
tweedie=$1

header() { [ "$(head -n 1 "$1")" = "$2" ]; }
# near FILE COLUMN NUMBER: the first row holds that number.
near() {
    awk -F, -v name="$2" -v number="$3" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i }
        NR == 2 { holds = column && $column != "" && ($column - number) ^ 2 < 1e-10 }
        END { exit !holds }' "$1"
}
keys() { for key in "${@:2}"; do grep -q "\"$key\" *:" "$1"; done; }

# X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2), and p is N(0, 2).
printf 'y,se,z,lo,hi\n2,1,2,0.040036015,3.959963985\n' >one.csv
for noise in '--sigma 1' '--se se' '--z z' '--ci lo,hi --ci-level 0.95'; do
    "$tweedie" denoise one.csv --value y $noise --prior normal:0,1 --quiet >out.csv
    header out.csv y,se,z,lo,hi,y_post_mean,y_post_sd
    near out.csv y_post_mean 1
done
"$tweedie" denoise - --value y --se se --prior normal:0,1 --level 0.9 -q --output out.csv \
    --emit mean,sd,interval,lfsr,median,mode,cov,mmse,noise,log-density,score,hessian <one.csv
for result in y_post_mean=1 y_post_sd=0.707107 y_lower=-0.163087 y_upper=2.163087 y_lfsr=0.078650 \
    y_post_median=1 y_post_mode=1 post_cov_y_y=0.5 mmse=0.5 y_noise=1 log_density=-2.265512 y_score=-1 \
    hessian_y_y=-0.5; do
    near out.csv "${result%=*}" "${result#*=}"
done

printf 'a,b,sa,sb,r\n2,-4,1,1,0\n' >two.csv
printf '1 0\n0 1\n' >noise.txt
echo '{"weights": [1], "means": [[0, 0]], "covariances": [[[1, 0], [0, 1]]]}' >prior.json
for noise in '--sigma 1,1' '--se sa,sb --corr r' '--noise-cov noise.txt'; do
    "$tweedie" denoise two.csv --value a,b $noise --prior prior.json --emit mean,cov --prefix eb_ -q -o out.csv
    header out.csv a,b,sa,sb,r,eb_a_post_mean,eb_b_post_mean,eb_post_cov_a_a,eb_post_cov_a_b,eb_post_cov_b_b
    near out.csv eb_b_post_mean -2
done

printf 'y|se\n2,5|1,0\n' >commas.txt
"$tweedie" denoise commas.txt --separator '|' --decimal , --value y --se se --prior normal:0,1 -q -o out.txt
grep -q y_post_mean out.txt

"$tweedie" simulate --prior bimodal -n 600 --sigma 1 --seed 1 --save-prior prior.json -q -o shared.csv
header shared.csv id,y,truth
for method in deconv kde npmle gaussian 'kde --bandwidth 1'; do
    "$tweedie" denoise shared.csv --value y --sigma 1 --method $method --seed 1 --threads 2 -q -o direct.csv
    "$tweedie" fit shared.csv --value y --sigma 1 --method $method --seed 1 --threads 1 -q -o model.json
    "$tweedie" apply model.json shared.csv -q -o applied.csv
    [ "$(cat direct.csv)" = "$(cat applied.csv)" ]
done

for format in tsv csv.gz parquet; do
    "$tweedie" simulate --prior ring --rows 200 --dimensions 2 --se-range 0.5,2 -q --output "ring.$format"
    "$tweedie" denoise "ring.$format" --value y1,y2 --se se1,se2 --method gaussian --emit mean -q -o out.csv
    header out.csv id,y1,y2,se1,se2,truth1,truth2,y1_post_mean,y2_post_mean
done
"$tweedie" simulate -n 200 -d 1 -q -o values.npy
"$tweedie" denoise values.npy --value 0 --sigma 1 -q -o out.npy
[ -s out.npy ]

awk 'NR == 1 { print $0 ",kind"; next } { print $0 "," NR % 2 }' shared.csv >kinds.csv
"$tweedie" denoise kinds.csv --value y --sigma 1 --by kind --noise-trend off -q -o out.csv \
    --summary summary.json --report report.html
keys summary.json version command input columns by noise method kernels converged bandwidth optimality_gap \
    noise_trend rows read used missing exact uninformative log_likelihood squared_error before \
    posterior_variance stein_estimate groups label warnings
grep -qi '<html' report.html

"$tweedie" bench --prior sparse -n 200 --method deconv,gaussian --repeats 1 --level 0.9 --json -q >bench.json
"$tweedie" bench --sparse-means --method gaussian --repeats 1 -q >bench.txt
"$tweedie" completions bash >completions.txt
"$tweedie" --version >version.txt
for output in bench.json bench.txt completions.txt version.txt; do [ -s $output ]; done

# Bad data is status 1, and a wrong call 2.
status() { "$tweedie" "$@" >/dev/null 2>&1 && echo 0 || echo $?; }
printf 'y,se\n1,-1\n' >negative.csv
[ "$(status denoise negative.csv --value y --se se)" = 1 ]
[ "$(status denoise one.csv --value y)" = 2 ]
