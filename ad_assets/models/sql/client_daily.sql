FROM daily LEFT JOIN budgets USING (date, client) ORDER BY date, client
