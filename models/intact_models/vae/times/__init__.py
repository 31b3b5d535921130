"""The decoder for times: P(T ≤ t | x, arm) = F(a_arm(t) + f_arm(z)), for each cause."""
