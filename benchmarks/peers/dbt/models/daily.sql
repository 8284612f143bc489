SELECT date, sum(spend) AS spend FROM {{ ref('spend') }} GROUP BY date
