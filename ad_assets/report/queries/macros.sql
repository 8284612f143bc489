-- With no account wanted, every row passes.
CREATE MACRO chosen(id, wanted) AS len(wanted::VARCHAR[]) = 0 OR list_contains(wanted::VARCHAR[], id);

-- The amounts of a group in their own currency, if it has but one.
CREATE MACRO originals(amount, currency) AS
    if(min(currency) = max(currency), MAP {coalesce(min(currency), ''): sum(amount)}, MAP {});
