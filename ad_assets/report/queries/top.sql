-- The ten largest `candidates`. Losses, and amounts without a rate, each have ten places of their own.
SELECT *, count(*) OVER () AS out_of, count(*) FILTER (amount IS NULL) OVER () AS unranked, sum(amount) OVER () AS sum_of_all,
    row_number() OVER (PARTITION BY amount < 0 ORDER BY abs(amount) DESC, map_values(originals) DESC, name, detail) AS place
FROM candidates
QUALIFY place <= 10
ORDER BY amount DESC NULLS LAST, place
