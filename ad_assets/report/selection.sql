-- A table's rows of the wanted accounts. A null in `wanted` stands for all.
CREATE MACRO selected(name) AS TABLE
    FROM query_table(name) AS each
    SEMI JOIN wanted ON wanted.source IS NULL OR (wanted.source, wanted.account_id) = (each.source, each.account_id);

-- The same, with the `rate` into the selection's currency.
CREATE MACRO priced(name) AS TABLE
    SELECT each.*, rate, rate_date, origin AS rate_origin
    FROM selected(name) AS each LEFT JOIN rates ON rates.date = each.date AND base = original_currency;

-- A total in the selection's currency. It is null if there are no amounts, or if one of them has no rate.
CREATE MACRO total(original, rate) AS
    if(count(converted(original, rate)) = count(original), sum(converted(original, rate)), NULL);

-- A group's amounts in their own currency, if it has but one.
CREATE MACRO originals(amount, currency) AS
    if(min(currency) = max(currency), MAP {coalesce(min(currency), ''): sum(amount)}, MAP {});

CREATE MACRO ratio(top, bottom) AS top / nullif(bottom, 0);

-- What a row's installs have cost, also where another source counts that money.
CREATE MACRO paid(spend, left_out) AS spend + coalesce(left_out, 0);

-- One seller's accounts share a name, and differ by country.
CREATE VIEW names AS
    SELECT source, account_id, coalesce(account_name || coalesce(' (' || country || ')', ''), account_id) AS account
    FROM selected('ads.accounts');
