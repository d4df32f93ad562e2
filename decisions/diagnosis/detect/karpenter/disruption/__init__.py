"""Why a node of Karpenter's stays or went."""
